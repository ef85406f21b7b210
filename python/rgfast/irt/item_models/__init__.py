"""The item models that a user can name. To add one, implement `base.ItemModel` and list it in `registry`."""
