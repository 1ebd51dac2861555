"""JavaScript and TypeScript: `reader` studies a module with the TypeScript compiler, and `worker` runs its cases."""
