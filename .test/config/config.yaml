# A small study, for the workflow catalog's checks and the Slurm test.
name: small
datasets:
  iris: {source: "builtin:iris"}
  "ring, thin": {source: "builtin:ring", models: {}}
costs: [softmax, hinge]
optimizers: [gd, lbfgs]
training: {iterations: 100}
models: [logistic, tree]
