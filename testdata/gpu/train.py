"""Trains a small network for each width given, in step with the other locales.

Usage: train.py FOLDER WIDTH...   Prints each width and the seconds that it took.
"""
import os
import pathlib
import sys
import time

import torch

STEPS = 1500


def meet(folder):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / os.environ["GOLAUNCH_LOCALE_ID"]).touch()
    while len(list(folder.iterdir())) < int(os.environ["GOLAUNCH_NUM_LOCALES"]):
        time.sleep(0.001)


def train(network, optimizer, inputs, steps):
    for _ in range(steps):
        optimizer.zero_grad()
        loss = torch.nn.functional.mse_loss(network(inputs), inputs)
        loss.backward()
        optimizer.step()
        loss.item()  # as a training loop does to log it


for width in map(int, sys.argv[2:]):
    network = torch.nn.Sequential()
    for _ in range(4):
        network.extend([torch.nn.Linear(width, width, device="cuda"), torch.nn.ReLU()])
    job = network, torch.optim.Adam(network.parameters()), torch.rand(width // 2, width, device="cuda")
    train(*job, steps=10)
    meet(pathlib.Path(sys.argv[1], str(width)))
    start = time.perf_counter()
    train(*job, steps=STEPS)
    print(width, f"{time.perf_counter() - start:.3f}", flush=True)
