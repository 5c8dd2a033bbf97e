from fable_loop.fronts.cli import main

main()
