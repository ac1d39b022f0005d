# Times glmnet on the task that paths.py wrote to a folder, and writes its weights there.
suppressMessages(library(glmnet))
setwd(commandArgs(TRUE)[1])
read <- function(name) readBin(name, "double", file.size(name) / 8)
shape <- read("shape")
x <- if (file.exists("starts")) {
  sparseMatrix(i = read("rows") + 1, p = read("starts"), x = read("values"), dims = shape)
} else {
  matrix(read("values"), shape[1])
}
y <- factor(read("classes"))
folds <- matrix(read("folds") > 0, shape[1])
penalties <- read("penalties")
alpha <- read("l1_share")
glmnet.control(fdev = 0, devmax = 1)  # the whole path
family <- if (nlevels(y) > 2) "multinomial" else "binomial"
solve <- function() apply(folds, 2, simplify = FALSE, function(own) suppressWarnings(
  glmnet(x[own, ], y[own], family, alpha = alpha, lambda = penalties, standardize = FALSE)))
seconds <- c()
while (length(seconds) < 5 && sum(seconds) < 3) {
  seconds <- c(seconds, sum(system.time(fits <- solve())[1:2]))
}
weights <- array(NaN, c(shape[2] + 1, max(1, nlevels(y) * (nlevels(y) > 2)), length(fits), length(penalties)))
for (fold in seq_along(fits)) {
  parts <- coef(fits[[fold]])
  if (!is.list(parts)) parts <- list(parts)
  for (k in seq_along(parts)) weights[, k, fold, seq_len(ncol(parts[[k]]))] <- as.matrix(parts[[k]])
}
writeBin(c(min(seconds), weights), "result")
