"""The worked examples behind `sayso eval --example`. Each folder can be copied and run as it is."""
