# The loop of the persistent PowerShell. Each line on descriptor 3 is a ticket and a script in Base64,
# and is answered there with the ticket and the exit code.
$__odaSocket = [IO.FileStream]::new([Microsoft.Win32.SafeHandles.SafeFileHandle]::new(3, $true), 'ReadWrite', 0)
$__odaRequests = [IO.StreamReader]::new($__odaSocket)
$ProgressPreference = 'SilentlyContinue'
while ($__odaRequest = $__odaRequests.ReadLine()) {
    $__odaTicket, $__odaScript = $__odaRequest.Split(' ')
    $__odaScript = [Text.Encoding]::UTF8.GetString([Convert]::FromBase64String($__odaScript))
    # RUN
    $__odaReport = [Text.Encoding]::UTF8.GetBytes("$__odaTicket $__odaCode`n")
    $__odaSocket.Write($__odaReport, 0, $__odaReport.Length)
}
