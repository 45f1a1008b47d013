"""Speed, memory and picture quality, measured beside the peers. docs/benchmarks.md has the figures."""
