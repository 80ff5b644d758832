"""Training on several GPUs and machines: launching, ZeRO, sharded checkpoints and preemption."""
