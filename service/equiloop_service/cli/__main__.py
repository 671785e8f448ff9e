from equiloop_service.cli import main

main(prog_name="equiloop")
