import jax
import numpy
from jax.sharding import Mesh, NamedSharding, PartitionSpec

jax.distributed.initialize()
rank, size = jax.process_index(), jax.process_count()
by_row = NamedSharding(Mesh(jax.devices(), "rows"), PartitionSpec("rows"))
rows = jax.local_device_count()
inputs = jax.make_array_from_process_local_data(by_row, numpy.eye(size, dtype="f")[[rank] * rows])
targets = jax.make_array_from_process_local_data(by_row, numpy.full(rows, rank + 1, dtype="f"))


@jax.jit
def step(weights, inputs, targets):
    return weights - 0.5 * jax.grad(lambda w: ((inputs @ w - targets) ** 2).mean())(weights)


weights = numpy.zeros(size, dtype="f")
for _ in range(30):
    weights = step(weights, inputs, targets).block_until_ready()
print(f"rank {rank}: {[round(w) for w in weights.tolist()]} on {jax.default_backend()}")
