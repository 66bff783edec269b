"""`nooa-nb connect`: check a model and save it under an alias."""

import argparse

from nooa_nb.models import connecting


def configure(parser: argparse.ArgumentParser) -> None:
    connecting.configure(parser)


def main(arguments: argparse.Namespace) -> int:
    return 0 if connecting.connect(arguments) else 1
