"""Read a file into memory and then copy it to the GPU, as the peer of gpt2_cpp's loading.

The clock starts once the card is open, as gpt2_cpp's does. It converts and transposes nothing.
"""

from __future__ import annotations

import argparse
import time
from pathlib import Path

import numpy as np
import torch


def load_seconds(path: Path) -> float:
    torch.from_numpy(np.zeros(1, np.uint8)).cuda()
    torch.cuda.synchronize()
    start = time.perf_counter()
    contents = np.fromfile(path, np.uint8)
    torch.from_numpy(contents).cuda()
    torch.cuda.synchronize()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    path = parser.parse_args().file
    if not path.is_file():
        parser.error(f"{path} is not a file")
    if not torch.cuda.is_available():
        raise SystemExit("PyTorch sees no GPU. Install a CUDA build of it, and check nvidia-smi.")
    print(f"buildtool-measure: load_seconds {load_seconds(path):.4f}")


if __name__ == "__main__":
    main()
