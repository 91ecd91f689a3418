"""From a period's beliefs or noisy counts to estimates and intervals for places."""
