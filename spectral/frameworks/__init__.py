"""Reading torch and optax objects. Neither library is loaded unless the caller has loaded it."""
