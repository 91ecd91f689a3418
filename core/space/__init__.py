"""The grid, its quadtree, partitions of it and sums over it."""
