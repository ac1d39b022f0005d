# The default study: every cost × optimizer and the default models, on the built-in data.
# README.md in this directory explains the keys.
seed: 0

datasets:
  breast_cancer: {source: "builtin:breast_cancer", target: Class}
  spam: {source: "builtin:spam", target: type}
  credit: {source: "builtin:credit", target: class}
  iris: {source: "builtin:iris", target: species}
  digits: {source: "builtin:digits", target: digit}
  three_classes: {source: "builtin:three_classes", target: group}
  ring: {source: "builtin:ring", target: part}

costs: [softmax, perceptron, hinge, squared_hinge, least_squares]
optimizers: [gd, normalized_gd, momentum, adam, sgd, cg, lbfgs, newton]
training: {l2: 1e-4, starts: 3, test_fraction: 0.2}

validation: {folds: 5, repeats: 1}
