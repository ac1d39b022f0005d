"""Times adelie on the task that paths.py wrote to a directory, and writes its weights there."""

import os
import sys
import time
from pathlib import Path

import adelie
import numpy as np
from scipy import sparse

os.chdir(sys.argv[1])
row_count, column_count = np.fromfile("shape").astype(int)
values = np.fromfile("values")
if Path("starts").exists():
    row_indices = np.fromfile("rows").astype(np.int32)
    column_starts = np.fromfile("starts").astype(np.int32)
    X = sparse.csc_matrix((values, row_indices, column_starts), (row_count, column_count))
else:
    X = values.reshape(column_count, row_count).T
classes = np.fromfile("classes").astype(int)
penalties = np.fromfile("penalties")
train_masks = np.fromfile("folds").reshape(-1, row_count) > 0
l1_share = np.fromfile("l1_share")[0]
output_count = classes.max() + 1 if classes.max() > 1 else 1


def solve_fold(train_mask):
    X_train, y_train = X[train_mask], classes[train_mask]
    if output_count == 1:
        family = adelie.glm.binomial(y_train.astype(float))
    else:
        family = adelie.glm.multinomial(np.eye(output_count)[y_train])
    return adelie.grpnet(
        adelie.matrix.sparse(X_train) if sparse.issparse(X) else np.asfortranarray(X_train),
        family,
        alpha=l1_share,
        penalty=np.ones(column_count),
        lmda_path=penalties / output_count,  # its multinomial loss is divided by the class count
        early_exit=False,
        progress_bar=False,
    )


seconds = []
while len(seconds) < 5 and sum(seconds) < 3:
    start_time = time.process_time()
    states = [solve_fold(train_mask) for train_mask in train_masks]
    seconds.append(time.process_time() - start_time)
weights = np.full((len(penalties), len(train_masks), output_count, 1 + column_count), np.nan)
for fold, state in enumerate(states):
    solved_count = len(state.lmdas)
    weights[:solved_count, fold, :, 0] = np.reshape(state.intercepts, (solved_count, output_count))
    coefficients = state.betas.toarray().reshape(solved_count, column_count, output_count)
    weights[:solved_count, fold, :, 1:] = coefficients.swapaxes(1, 2)
np.append(min(seconds), weights).tofile("result")
