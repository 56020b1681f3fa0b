from harness.packages import use_ours

if __name__ == "__main__":
    use_ours()

    from harness.cli import main

    main()
