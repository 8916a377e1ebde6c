// Bundles the console into dist/console.
