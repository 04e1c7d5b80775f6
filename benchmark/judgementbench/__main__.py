from judgementbench.cli import main

main()
