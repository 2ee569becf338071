"""Turns a trained model into a public source and secret parameters. See docs/guide/serving.md."""
