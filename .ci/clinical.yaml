# A model of two-year events, developed on the Rotterdam cohort and validated on GBSG (both from R's
# survival package). The checks compare it with R's glm and pROC 1.18. Run it beside the two files.
name: clinical
datasets:
  cohorts: {source: rotterdam.csv, target: event2y, drop: [pid]}
costs: []
models:
  full: {cost: softmax, l2: 0}
  base: {cost: softmax, l2: 0, drop: [pgr, er]}
validation:
  test_file: gbsg.csv
  contrasts: [[full, base]]
  threshold: 0.2
  subgroups: [meno]
checks:
  - {name: odds ratio of hormon, table: odds_ratios, where: {model: full, term: hormon},
     column: estimate, min: 0.5358, max: 0.5368, published: "0.5363"}
  - {name: odds ratio of hormon (low), table: odds_ratios, where: {model: full, term: hormon},
     column: ci_low, min: 0.394, max: 0.395, published: "0.3945"}
  - {name: odds ratio of hormon (high), table: odds_ratios, where: {model: full, term: hormon},
     column: ci_high, min: 0.7287, max: 0.7297, published: "0.7292"}
  - {name: odds ratio of nodes, table: odds_ratios, where: {model: full, term: nodes},
     column: estimate, min: 1.1348, max: 1.1358, published: "1.1353"}
  - {name: odds ratio of nodes (low), table: odds_ratios, where: {model: full, term: nodes},
     column: ci_low, min: 1.1104, max: 1.1114, published: "1.1109"}
  - {name: odds ratio of nodes (high), table: odds_ratios, where: {model: full, term: nodes},
     column: ci_high, min: 1.1596, max: 1.1606, published: "1.1601"}
  - {name: odds ratio of size, table: odds_ratios, where: {model: full, term: "size: >50 vs <=20"},
     column: estimate, min: 2.6394, max: 2.6404, published: "2.6399"}
  - {name: odds ratio of size (low), table: odds_ratios, where: {model: full, term: "size: >50 vs <=20"},
     column: ci_low, min: 1.9294, max: 1.9304, published: "1.9299"}
  - {name: odds ratio of size (high), table: odds_ratios, where: {model: full, term: "size: >50 vs <=20"},
     column: ci_high, min: 3.6105, max: 3.6115, published: "3.611"}
  - {name: ROC AUC, table: summary, where: {model: full, metric: roc_auc},
     column: mean, min: 0.7185, max: 0.7195, published: "0.719"}
  - {name: ROC AUC (low), table: summary, where: {model: full, metric: roc_auc},
     column: ci_low, min: 0.666, max: 0.682, published: "0.674"}
  - {name: ROC AUC (high), table: summary, where: {model: full, metric: roc_auc},
     column: ci_high, min: 0.756, max: 0.772, published: "0.764"}
  - {name: gain in ROC AUC, table: contrasts, where: {first: full},
     column: estimate, min: 0.00985, max: 0.00995, published: "0.0099"}
  - {name: gain in ROC AUC (low), table: contrasts, where: {first: full},
     column: ci_low, min: 0.0009, max: 0.0029, published: "0.0019"}
  - {name: gain in ROC AUC (high), table: contrasts, where: {first: full},
     column: ci_high, min: 0.0169, max: 0.0189, published: "0.0179"}
  - {name: p of the gain, table: contrasts, where: {first: full},
     column: p, min: 0.01, max: 0.02, published: "0.015"}
  - {name: calibration slope, table: calibration, where: {model: full, measure: slope},
     column: estimate, min: 0.7775, max: 0.7785, published: "0.778"}
  - {name: calibration slope (low), table: calibration, where: {model: full, measure: slope},
     column: ci_low, min: 0.537, max: 0.597, published: "0.567"}
  - {name: calibration slope (high), table: calibration, where: {model: full, measure: slope},
     column: ci_high, min: 0.959, max: 1.019, published: "0.989"}
  - {name: calibration intercept, table: calibration, where: {model: full, measure: intercept},
     column: estimate, min: 0.1705, max: 0.1715, published: "0.171"}
  - {name: calibration intercept (low), table: calibration, where: {model: full, measure: intercept},
     column: ci_low, min: -0.052, max: 0.008, published: "-0.022"}
  - {name: calibration intercept (high), table: calibration, where: {model: full, measure: intercept},
     column: ci_high, min: 0.335, max: 0.395, published: "0.365"}
  - {name: sensitivity, table: thresholds, where: {model: full, measure: sensitivity},
     column: estimate, min: 0.7025, max: 0.7035, published: "0.703"}
  - {name: specificity, table: thresholds, where: {model: full, measure: specificity},
     column: estimate, min: 0.6135, max: 0.6145, published: "0.614"}
  - {name: ppv, table: thresholds, where: {model: full, measure: ppv},
     column: estimate, min: 0.3955, max: 0.3965, published: "0.396"}
  - {name: net_benefit, table: thresholds, where: {model: full, measure: net_benefit},
     column: estimate, min: 0.1145, max: 0.1155, published: "0.115"}
  - {name: ROC AUC for meno 0, table: subgroups, where: {model: full, value: 0},
     column: estimate, min: 0.7375, max: 0.7385, published: "0.738"}
  - {name: ROC AUC for meno 1, table: subgroups, where: {model: full, value: 1},
     column: estimate, min: 0.7075, max: 0.7085, published: "0.708"}
