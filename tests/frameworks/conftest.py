"""These tests need the `frameworks` extra. Without it they fail; they never skip."""

import torch

torch.set_num_threads(1)
