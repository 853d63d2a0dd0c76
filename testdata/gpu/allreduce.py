"""An ordinary torchrun script: sums the ranks over the backend that is named."""
import os
import sys

import torch
import torch.distributed as dist

backend, device = sys.argv[1], "cpu"
if backend == "nccl":
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    device = "cuda"
dist.init_process_group(backend)
total = torch.tensor([dist.get_rank() + 1], device=device)
dist.all_reduce(total)
print(f"sum {total.item()}")
dist.destroy_process_group()
