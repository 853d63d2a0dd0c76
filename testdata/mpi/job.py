"""Prints what job.c does, through mpi4py."""
from mpi4py import MPI

world = MPI.COMM_WORLD
node = world.Split_type(MPI.COMM_TYPE_SHARED)
print(f"rank {world.rank}: sum {world.allreduce(world.rank + 1)}, {node.allreduce(1)} on this node")
