"""One case of a sweep: trains a small network, and prints its seed and final loss.

Usage: fit.py SEED
"""
import sys

import torch

STEPS, WIDTH = 300, 256

seed = int(sys.argv[1])
torch.manual_seed(seed)
layers = [torch.nn.Linear(WIDTH, WIDTH), torch.nn.ReLU(), torch.nn.Linear(WIDTH, WIDTH)]
network = torch.nn.Sequential(*layers).cuda()
inputs = torch.rand(WIDTH, WIDTH).cuda()
for _ in range(STEPS):
    network.zero_grad()
    loss = torch.nn.functional.mse_loss(network(inputs), inputs)
    loss.backward()
    with torch.no_grad():
        for weights in network.parameters():
            weights -= 0.1 * weights.grad
print(seed, f"{loss.item():.6f}")
