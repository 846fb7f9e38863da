from timelog.cli import main

main(prog_name="timelog")
