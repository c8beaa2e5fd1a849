"""Published models: how to get them, what is asked of them, and the engines that run them."""
