# Follows a check through all the processes that it starts, and prints the stack of the first that crashes.
set detach-on-fork off
set schedule-multiple on
set auto-solib-add off
set disable-randomization off
set print inferior-events off
set print thread-events off
handle all nostop noprint pass
catch signal SIGSEGV SIGABRT SIGBUS SIGILL SIGFPE
commands
  sharedlibrary
  echo \n--- backtrace\n
  backtrace 25
  quit
end
run
# The end of each process stops the others.
while 1
  inferior 1
  continue
end
