"""Single sign-on to the console, against a real OpenID Connect provider."""
