"""Opens what a command needs: the config's servers, eval, models, store and budget."""
