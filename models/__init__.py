"""PyTorch definitions of the networks, and the commands around them."""
