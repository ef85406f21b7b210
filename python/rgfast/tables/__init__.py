"""The input stack: files, data frames, column selection and labels."""
