datasets:
  credit: {source: "builtin:credit", columns: [checking_status, duration, credit_amount, age, housing]}
costs: []
models:
  full: {cost: softmax, l2: 0}
  base: {cost: softmax, l2: 0, drop: [checking_status]}
validation:
  contrasts: [[full, base]]
  threshold: {missed: 5, false_alarm: 1}
  subgroups: [own_telephone, age]
  reference: {housing: rent}
  learning_curve: true
figures: {width: 150mm, font: STIXGeneral, font_size: 9}
