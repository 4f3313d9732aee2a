"""PyTorch's tensors, allocator, autograd and tracers."""
