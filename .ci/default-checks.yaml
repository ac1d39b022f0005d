# Merged into config/config.yaml: what the default study must reach.
checks:
  - {name: every pair trains, table: starts, column: train_accuracy, min: 0.4}  # blank if it diverged
  - name: softmax with lbfgs on breast_cancer
    table: runs
    where: {dataset: breast_cancer, cost: softmax, optimizer: lbfgs}
    column: test_accuracy
    min: 0.92
  - name: softmax with lbfgs on spam
    table: runs
    where: {dataset: spam, cost: softmax, optimizer: lbfgs}
    column: test_accuracy
    min: 0.9
  - name: softmax with lbfgs on credit
    table: runs
    where: {dataset: credit, cost: softmax, optimizer: lbfgs}
    column: test_accuracy
    min: 0.68
  - name: softmax with lbfgs on digits
    table: runs
    where: {dataset: digits, cost: softmax, optimizer: lbfgs}
    column: test_accuracy
    min: 0.94
  - name: best model on breast_cancer
    table: summary
    where: {dataset: breast_cancer, metric: accuracy}
    column: mean
    over: max
    min: 0.96
  - name: best model on spam
    table: summary
    where: {dataset: spam, metric: accuracy}
    column: mean
    over: max
    min: 0.945
  - name: best model on credit
    table: summary
    where: {dataset: credit, metric: accuracy}
    column: mean
    over: max
    min: 0.74
  - name: best model on iris
    table: summary
    where: {dataset: iris, metric: accuracy}
    column: mean
    over: max
    min: 0.95
  - name: best model on digits
    table: summary
    where: {dataset: digits, metric: accuracy}
    column: mean
    over: max
    min: 0.975
