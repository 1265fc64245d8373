"""Trains a small convolutional Flax model with Optax to tell noisy gratings apart."""

import json

import jax
import jax.numpy as jnp
import optax
from flax import nnx

CLASSES, SIDE, BATCH, STEPS = 4, 16, 32, 200


class Classifier(nnx.Module):
    def __init__(self, rngs: nnx.Rngs) -> None:
        self.first = nnx.Conv(1, 8, (3, 3), rngs=rngs)
        self.norm = nnx.BatchNorm(8, rngs=rngs)
        self.second = nnx.Conv(8, 16, (3, 3), strides=2, rngs=rngs)
        self.dropout = nnx.Dropout(0.1, rngs=rngs)
        self.head = nnx.Linear(16 * (SIDE // 4) ** 2, CLASSES, rngs=rngs)

    def __call__(self, images: jax.Array) -> jax.Array:
        x = nnx.gelu(self.norm(self.first(images)))
        x = nnx.gelu(self.second(nnx.avg_pool(x, (2, 2), (2, 2))))
        return self.head(self.dropout(x.reshape(len(x), -1)))


def gratings(key: jax.Array) -> tuple[jax.Array, jax.Array]:
    label_key, phase_key, noise_key = jax.random.split(key, 3)
    labels = jax.random.randint(label_key, (BATCH,), 0, CLASSES)
    angles = labels[:, None, None] * jnp.pi / CLASSES
    rows, columns = jnp.indices((SIDE, SIDE))
    phases = jax.random.uniform(phase_key, (BATCH, 1, 1), maxval=2 * jnp.pi)
    images = jnp.sin(rows * jnp.cos(angles) + columns * jnp.sin(angles) + phases)
    return (images + jax.random.normal(noise_key, images.shape))[..., None], labels


@nnx.jit
def step(
    model: Classifier, optimizer: nnx.Optimizer[Classifier], images: jax.Array, labels: jax.Array
) -> jax.Array:
    def loss_of(model: Classifier) -> jax.Array:
        return jnp.mean(optax.softmax_cross_entropy_with_integer_labels(model(images), labels))

    loss, gradients = nnx.value_and_grad(loss_of)(model)
    optimizer.update(model, gradients)
    return jnp.asarray(loss)


def main() -> None:
    model = Classifier(nnx.Rngs(0))
    rule = optax.adamw(optax.cosine_decay_schedule(3e-3, STEPS))
    optimizer = nnx.Optimizer(model, optax.chain(optax.clip_by_global_norm(1), rule), wrt=nnx.Param)
    keys = jax.random.split(jax.random.key(1), STEPS)
    losses = [float(step(model, optimizer, *gratings(key))) for key in keys]
    print(json.dumps({"platform": jax.default_backend(), "losses": losses}))


if __name__ == "__main__":
    main()
