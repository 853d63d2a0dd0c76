import os

import lightning
import torch

rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])


class Fit(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weights = torch.nn.Parameter(torch.zeros(size))

    def training_step(self, batch, _):
        self.trained_on = self.weights.device.type
        return (batch @ self.weights - (rank + 1)).square().mean()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.5)


per_node = int(os.environ["LOCAL_WORLD_SIZE"])
trainer = lightning.Trainer(
    strategy="ddp", devices=per_node, num_nodes=size // per_node, max_epochs=1, use_distributed_sampler=False,
    logger=False, enable_checkpointing=False, enable_progress_bar=False, enable_model_summary=False,
)
model = Fit()
trainer.fit(model, torch.utils.data.DataLoader(torch.eye(size)[rank].repeat(30, 1)))
print(f"rank {trainer.global_rank}: {[round(w) for w in model.weights.tolist()]} on {model.trained_on}")
