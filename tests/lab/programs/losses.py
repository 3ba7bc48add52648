"""Holds the loss helpers and `strategy()` against a real MirroredStrategy on four logical CPUs."""

import numpy

import gpuprep
import gpuprep.tensorflow as gtf


def split_cpu(tf):
    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 4)


tf = gtf.initialize(use_gpu=False, configure=split_cpu)
scale, unscale = gtf.scale_loss_for_distribution, gtf.unscale_loss_for_distribution
strategy = gtf.strategy()
assert isinstance(strategy, tf.distribute.MirroredStrategy) and strategy.num_replicas_in_sync == 4
assert gtf.strategy() is strategy

for loss in (tf.constant(3.0), 3.0, numpy.float64(3)):
    assert scale(loss) is loss and unscale(loss) is loss
    with tf.distribute.OneDeviceStrategy("/cpu:0").scope():
        assert scale(loss) is loss and unscale(loss) is loss


def in_replicas(loss):
    return strategy.experimental_local_results(strategy.run(lambda: (scale(loss), unscale(loss))))


for dtype in (tf.float16, tf.bfloat16, tf.float32, tf.float64):
    for run in (in_replicas, tf.function(in_replicas)):
        results = run(tf.constant([3.0, -8.0], dtype))
        assert len(results) == 4
        for scaled, unscaled in results:
            assert scaled.dtype == unscaled.dtype == dtype
            assert (list(scaled.numpy()), list(unscaled.numpy())) == ([0.75, -2], [12, -32])

assert scale(numpy.float64(2), strategy).dtype == tf.float64
with strategy.scope():
    assert scale(2) == 0.5 and unscale(tf.constant(2)).dtype == tf.int32
    try:
        scale(tf.constant(2))
    except gpuprep.UsageError as error:
        assert "int32" in str(error)
    else:
        raise AssertionError("an integer tensor was divided")
    weight = tf.Variable(2.0)

# The replicas' gradients sum to the gradient of the mean over the whole batch.
batch = tf.range(8, dtype=tf.float32)


def gradient(part):
    with tf.GradientTape() as tape:
        loss = scale(tf.reduce_mean((weight * part) ** 2))
    return tape.gradient(loss, weight)


parts = strategy.experimental_distribute_values_from_function(lambda c: tf.split(batch, 4)[c.replica_id_in_sync_group])
summed = strategy.reduce("sum", tf.function(lambda: strategy.run(gradient, (parts,)))(), axis=None)
assert summed == tf.reduce_mean(2 * 2.0 * batch**2) == 70
