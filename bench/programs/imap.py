"""Prints the numbers from 1 to its argument, each passed through `multiprocessing.Pool(2).imap`."""

import multiprocessing
import sys


def echo(text: str) -> str:
    return text


if __name__ == "__main__":
    with multiprocessing.Pool(2) as pool:
        sys.stdout.writelines(pool.imap(echo, (f"{number + 1}\n" for number in range(int(sys.argv[1])))))
