# Runs the text in $__odaScript in the current scope, and leaves its exit code in $__odaCode.
$global:LASTEXITCODE = 0
$global:__odaSucceeded = $true
# A stray `break` or `continue` ends this loop, and nothing around it.
do {
    try {
        # Parsed alone first, so that the line added below can neither complete it nor show in an error.
        $null = [ScriptBlock]::Create($__odaScript)
        . ([ScriptBlock]::Create($__odaScript + "`n`n" + '$global:__odaSucceeded = $?')) | Out-Default
    } catch {
        $global:__odaSucceeded = $false
        $__odaCause = $_.Exception.InnerException
        [Console]::Error.WriteLine($__odaCause -is [Management.Automation.ParseException] ? $__odaCause.Message : "$_")
    }
} while ($false)
$__odaCode = $global:__odaSucceeded ? 0 : $global:LASTEXITCODE ? $global:LASTEXITCODE : 1
