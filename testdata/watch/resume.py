"""Trains a small model, and resumes from its checkpoint after each crash.

Usage: resume.py CHECKPOINT [STEP...]. In attempt N, rank 1 fails at the Nth
STEP: first with an exception, then by SIGKILL.
"""
import os
import signal
import sys

import torch
import torch.distributed as dist
from torch.distributed.elastic.multiprocessing.errors import record


@record
def main(checkpoint, *crashes):
    dist.init_process_group("gloo")
    rank, attempt = dist.get_rank(), int(os.environ["TORCHELASTIC_RESTART_COUNT"])
    torch.manual_seed(0)
    model, first = torch.nn.Linear(4, 1), 0
    if os.path.exists(checkpoint):
        weights, first = torch.load(checkpoint)
        model.load_state_dict(weights)
    shared = torch.nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
    if rank == 0:
        print("from step", first)
    for step in range(first, 30):
        if rank == 1 and attempt < len(crashes) and step == int(crashes[attempt]):
            if attempt == 0:
                raise RuntimeError("an injected fault")
            os.kill(os.getpid(), signal.SIGKILL)
        torch.manual_seed(2 * step + rank)
        inputs = torch.randn(8, 4)
        optimizer.zero_grad()
        (shared(inputs) - inputs.sum(1, keepdim=True)).square().mean().backward()
        optimizer.step()
        if rank == 0 and step % 5 == 4:
            torch.save((model.state_dict(), step + 1), checkpoint + ".new")
            os.replace(checkpoint + ".new", checkpoint)
        dist.barrier()
    if rank == 0:
        print("weights", model.weight.tolist())
    dist.destroy_process_group()


main(*sys.argv[1:])
