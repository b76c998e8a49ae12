"""Offloads a request's KV cache to the host and reloads it, layer by layer, beside the model's compute.

It needs PyTorch and a GPU. The GPU's pool has its layers first, and the host's has its pages first.
"""

import torch
import xferlab

LAYERS, HEADS, TOKENS_IN_PAGE, HEAD_SIZE = 32, 8, 16, 128
PAGE = (2, HEADS, TOKENS_IN_PAGE, HEAD_SIZE)  # keys and values
GPU_PAGES, HOST_PAGES, REQUEST_PAGES = 256, 128, 64

cache = [torch.zeros(GPU_PAGES, *PAGE, dtype=torch.bfloat16, device="cuda") for _ in range(LAYERS)]
store = torch.empty(HOST_PAGES, LAYERS, *PAGE, dtype=torch.bfloat16, pin_memory=True)
offload = xferlab.Pages(store.unbind(1), cache)
reload = xferlab.Pages(cache, store.unbind(1))
copying, computing = torch.cuda.Stream(), torch.cuda.current_stream()


def prefill(slots: torch.Tensor, places: torch.Tensor) -> list[torch.Tensor]:
    """Each layer's pages leave while the next layer is computed."""
    written, on_gpu = [], slots.cuda()
    for layer in range(LAYERS):
        written.append(torch.randn(REQUEST_PAGES, *PAGE, dtype=torch.bfloat16, device="cuda"))  # for the model's work
        cache[layer][on_gpu] = written[-1]
        copying.wait_stream(computing)
        offload.copy(places, slots, layers=layer, stream=copying, max_blocks=8)
    return written


def resume(slots: torch.Tensor, places: torch.Tensor) -> list[torch.Tensor]:
    """Each layer is computed as soon as its own pages are back."""
    on_gpu = slots.cuda()
    copying.wait_stream(computing)  # which may still be using those slots
    arrivals = []
    for layer in range(LAYERS):
        reload.copy(slots, places, layers=layer, stream=copying, max_blocks=8)
        arrivals.append(copying.record_event())
    read = []
    for layer in range(LAYERS):
        computing.wait_event(arrivals[layer])
        read.append(cache[layer][on_gpu])  # for the model's attention
    return read


def main() -> None:
    places = torch.randperm(HOST_PAGES)[:REQUEST_PAGES]
    first_slots, later_slots = torch.randperm(GPU_PAGES)[: 2 * REQUEST_PAGES].chunk(2)
    written = prefill(first_slots, places)
    read = resume(later_slots, places)
    if not all(map(torch.equal, written, read)):
        raise SystemExit("the cache came back wrong")
    print("The cache came back whole. Each layer went by", reload.explain(later_slots, places, layers=0, max_blocks=8))


if __name__ == "__main__":
    main()
