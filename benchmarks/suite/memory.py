"""Peak memory. A temporary of the input's size would add 64 MB to it."""

import numpy as np

import fastact


class Memory:
    def setup(self) -> None:
        self.x = np.full((4000, 4000), 0.5, np.float32)

    def peakmem_gelu_in_place(self) -> None:
        fastact.gelu(self.x, out=self.x)

    def peakmem_masked_softmax_in_place(self) -> None:
        fastact.softmax(self.x, where=np.arange(4000) % 2 == 0, temperature=8.0, out=self.x)

    def peakmem_logsumexp_with_bias(self) -> None:
        fastact.logsumexp(self.x, axis=0, bias=self.x[0])

    def peakmem_cross_entropy(self) -> None:
        fastact.softmax_cross_entropy(self.x, np.arange(4000))
