"""Eager PyTorch: a transformer's training step. Hundreds of allocations and library kernels."""

import copy

import torch
import workload
from torch import nn

WORDS, WIDTH, LAYERS, BATCH, LENGTH = 4000, 512, 4, 16, 256


def loss_of(model: nn.Module, words: torch.Tensor) -> torch.Tensor:
    return nn.functional.cross_entropy(model(words).flatten(0, 1), words.flatten())


def run(reps: int) -> float:
    torch.manual_seed(1)
    layers = [
        nn.TransformerEncoderLayer(WIDTH, 8, 4 * WIDTH, dropout=0.0, batch_first=True)
        for _ in range(LAYERS)
    ]
    on_host = nn.Sequential(nn.Embedding(WORDS, WIDTH), *layers, nn.Linear(WIDTH, WORDS))
    model = copy.deepcopy(on_host).cuda()
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-4)
    words = torch.randint(WORDS, (BATCH, LENGTH)).cuda()

    def step() -> torch.Tensor:
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.bfloat16):
            loss = loss_of(model, words)
        loss.backward()
        optimizer.step()
        return loss

    with torch.no_grad():
        got, want = model(words[:1]).cpu(), on_host(words[:1].cpu())
    torch.testing.assert_close(got, want, rtol=1e-2, atol=1e-2)
    first, second = step().item(), step().item()
    assert second < first - 0.05, (first, second)
    return workload.median_ms(reps, step, torch.cuda.synchronize)


if __name__ == "__main__":
    workload.main("torch_training", run)
