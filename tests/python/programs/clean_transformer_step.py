"""Correct: mixed-precision training at odd sizes, through ATen, cuBLAS, cuDNN and fused Adam."""

# UNCHECKED: PyTorch, cuBLAS and cuDNN
import torch
from torch import nn

WORDS, WIDTH, LENGTH = 101, 96, 37


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(WORDS, WIDTH)
        self.mix = nn.Conv1d(WIDTH, WIDTH, 3, padding=1)
        self.layer = nn.TransformerEncoderLayer(WIDTH, 3, 200, dropout=0.1, batch_first=True)
        self.head = nn.Linear(WIDTH, WORDS)

    def forward(self, words):
        mixed = self.mix(self.embed(words).transpose(1, 2)).transpose(1, 2)
        return self.head(self.layer(mixed))


torch.manual_seed(1)
model = Model().cuda()
optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3, fused=True)
words = torch.randint(WORDS, (5, LENGTH)).cuda()
losses = []
for _ in range(4):
    optimizer.zero_grad()
    with torch.autocast("cuda", torch.bfloat16):
        loss = nn.functional.cross_entropy(model(words).flatten(0, 1), words.flatten())
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    losses.append(loss.item())

assert losses[-1] < 0.9 * losses[0], losses
print("right")
