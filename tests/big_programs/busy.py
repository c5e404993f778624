"""Threads, signals, forks and children, with output that never varies."""

import ctypes
import os
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

with ThreadPoolExecutor(4) as pool:
    print(sum(pool.map(lambda n: len(os.urandom(n)), range(100))))

signal.signal(signal.SIGUSR1, lambda number, _: print("caught", number))
signal.raise_signal(signal.SIGUSR1)
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGSYS, signal.SIGALRM})
signal.setitimer(signal.ITIMER_REAL, 0.01)
print(signal.sigwait({signal.SIGALRM}))
thread = threading.Thread(
    target=lambda: print(signal.pthread_sigmask(signal.SIG_BLOCK, ()))
)
thread.start()
thread.join()

print(flush=True)
if (child := os.fork()) == 0:
    os._exit(5)
print(os.waitpid(child, 0)[1])
subprocess.run(
    ["/usr/bin/env", "--list-signal-handling", "/bin/true"], env={}, check=True
)
print(subprocess.check_output(["/usr/bin/env"], env={"ONLY": "this"}))
print(subprocess.run("kill -9 $$", shell=True, check=False).returncode)
print(
    ctypes.CDLL("libm.so.6").ilogb(ctypes.c_double(1024)),
    sorted(os.listdir("/proc/self/fd")),
)
