"""What processes need in order to work together: queues, wakes, heartbeats and Redis."""
