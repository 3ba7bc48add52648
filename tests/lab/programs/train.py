"""Trains a small model on fixed data under gpuprep's strategy, and writes each step's loss to FOLDER/PID.json."""

import json
import os
import sys
from pathlib import Path

import gpuprep.tensorflow as gtf

tf = gtf.initialize(use_gpu=False)
strategy = gtf.strategy()

inputs = tf.random.stateless_normal([64, 4], seed=[1, 2])
targets = tf.sin(inputs @ [[1.0], [-2.0], [0.5], [0.25]])
with strategy.scope():
    hidden = tf.Variable(tf.random.stateless_normal([4, 8], seed=[3, 4]) / 2)
    output = tf.Variable(tf.random.stateless_normal([8, 1], seed=[5, 6]) / 2)
weights = [hidden, output]


def gradients_on_part():
    """Each replica sees only its own rows, so the losses match one process's only if the workers really talk."""
    context = tf.distribute.get_replica_context()
    rows = tf.range(tf.cast(context.replica_id_in_sync_group, tf.int32), len(inputs), context.num_replicas_in_sync)
    with tf.GradientTape() as tape:
        errors = tf.tanh(tf.gather(inputs, rows) @ hidden) @ output - tf.gather(targets, rows)
        scaled = gtf.scale_loss_for_distribution(tf.reduce_mean(errors**2))
    return gtf.unscale_loss_for_distribution(scaled), tape.gradient(scaled, weights)


@tf.function
def step():
    loss, gradients = strategy.run(gradients_on_part)
    for weight, gradient in zip(weights, gradients):
        weight.assign_sub(0.1 * strategy.reduce("SUM", gradient, axis=None))
    return strategy.reduce("MEAN", loss, axis=None)


result = {
    "strategy": type(strategy).__name__,
    "replicas": strategy.num_replicas_in_sync,
    "node": os.environ.get("SLURMD_NODENAME"),
    "losses": [float(step()) for _ in range(20)],
}
Path(sys.argv[1], f"{os.getpid()}.json").write_text(json.dumps(result))
