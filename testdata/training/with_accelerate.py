import accelerate
import torch

accelerator = accelerate.Accelerator(cpu=not torch.cuda.is_available())
rank, size = accelerator.process_index, accelerator.num_processes
layer = torch.nn.Linear(size, 1, bias=False)
model, optimizer = accelerator.prepare(layer, torch.optim.SGD(layer.parameters(), lr=0.5))
for _ in range(30):
    optimizer.zero_grad()
    accelerator.backward((model(torch.eye(size, device=accelerator.device)[rank]) - (rank + 1)).square().mean())
    optimizer.step()
print(f"rank {rank}: {[round(w) for w in layer.weight[0].tolist()]} on {accelerator.device.type}")
accelerator.end_training()
