from berry_tui.cli import main

main()
