"""Where ordinary JAX in a user's code would give a wrong number or hang, it is mended or refused here."""
