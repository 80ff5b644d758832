"""Running a model on pages: engines, continuous batching, the KV cache, speculative decoding and the loop guard."""
