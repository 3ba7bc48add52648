"""Trains a small Keras model on whatever this machine offers.

python train_keras.py                  # every GPU that is shown, or else the CPU
python train_keras.py --gpus 1         # one free GPU, reserved; waits for it if need be
python train_keras.py --cpu
"""

import argparse

import gpuprep.tensorflow as gtf

parser = argparse.ArgumentParser(description="Trains a small Keras model on whatever this machine offers.")
parser.add_argument("--gpus", type=int, help="reserve this many free GPUs")
parser.add_argument("--cpu", action="store_true", help="touch no GPU")
arguments = parser.parse_args()

# This takes the place of `import tensorflow as tf`, and comes before anything else that imports it.
tf = gtf.initialize(use_gpu=not arguments.cpu, gpus=arguments.gpus, wait=arguments.gpus is not None)

tf.keras.utils.set_random_seed(0)
points = tf.random.normal([512, 2])
inside = tf.cast(tf.norm(points, axis=1) < 1.2, tf.float32)

with gtf.strategy().scope():
    layers = [tf.keras.Input([2]), tf.keras.layers.Dense(32, "relu"), tf.keras.layers.Dense(1, "sigmoid")]
    model = tf.keras.Sequential(layers)
    model.compile(tf.keras.optimizers.Adam(0.03), "binary_crossentropy", metrics=["accuracy"])

history = model.fit(points, inside, batch_size=64, epochs=10, verbose=0).history
print(f"accuracy {history['accuracy'][-1]:.2f}")
