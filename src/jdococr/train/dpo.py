"""Direct preference optimisation: a page's label is to become likelier than the loop that the model wrote for it."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class Pairs:
    """Those of one pass, whose examples are each page's chosen answer and then its rejected one."""

    answer_tokens: list[int]
    # Each pair's lead under the model that training started from.
    first_leads: list[float]
    beta: float
    label_weight: float

    def loss(self, token_losses: Tensor) -> Tensor:
        """Summed over the pairs. DPO alone is content to make both answers unlikely, so the label is also learnt."""
        gains = leads(token_losses, self.answer_tokens) - token_losses.new_tensor(self.first_leads)
        labels = torch.stack([losses.mean() for losses in token_losses.split(self.answer_tokens)[::2]])
        return (self.label_weight * labels - nn.functional.logsigmoid(self.beta * gains)).sum()


def leads(token_losses: Tensor, answer_tokens: list[int]) -> Tensor:
    """For each pair, the log-probability of the chosen answer less that of the rejected."""
    sums = torch.stack([losses.sum() for losses in token_losses.split(answer_tokens)])
    return sums[1::2] - sums[::2]
