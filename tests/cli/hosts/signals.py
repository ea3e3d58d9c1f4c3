"""Prints the name of each signal that it gets, and exits with 7 on SIGTERM."""

import signal
import sys

heard = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2,
         signal.SIGWINCH, signal.SIGALRM, signal.SIGRTMIN, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, heard)
print("listening", flush=True)
while (number := signal.sigwait(heard)) != signal.SIGTERM:
    print("got", signal.Signals(number).name, flush=True)
sys.exit(7)
