"""Optimizers, one per file. Each is a function that takes one step for a batch of runs.

state    an `optimization.loop.OptimizerState`; its weights and gradient are (runs, parameters)
step     (runs, 1); the scheduled step size, passed only to a function that has this parameter
returns  the next weights, or an `Iterate` if the optimizer has already evaluated them

Further keyword parameters are options that a study file can set. An optimizer reaches the model
only through `state.objective`, and declares optional methods that it needs in `traits(requires=)`.
"""
