' Carries a formula's arguments to Python, and its result back.
Option Explicit

Private Declare PtrSafe Function GetActiveWindow Lib "user32" () As LongPtr
Private Declare PtrSafe Function FindWindowA Lib "user32" (ByVal className As String, ByVal caption As String) As LongPtr

' Python sends an error as this plus the number that CVErr takes. Its numbers are all Doubles.
Private Const ERROR_BASE As Long = {{ wire.ERROR_BASE }}
' A range with more cells than this is cut where the sheet's used range ends.
Private Const LARGE_RANGE As Long = 1000
' The window class of Excel's own dialogs.
Private Const DIALOG_CLASS As String = "bosa_sdm_XL9"
' The days from the usual start of serial numbers to 1 January 1904.
Private Const DAYS_TO_1904 As Long = 1462

Public Python As PythonServer
Private watched As Range
Private watchedCalls As Collection

Private Sub Class_Initialize()
    Set Python = New PythonServer
End Sub

Public Function Answer(ByVal functionName As String, ByVal slow As Boolean, arguments As Variant) As Variant
    Dim sent As Variant, result As Variant
    On Error GoTo unanswered
    If slow Then
        If WizardIsOpen() Then GoTo unanswered
    End If
    sent = ValuesOfAll(arguments)
    If Not watched Is Nothing Then NoteCall functionName, sent
    result = Ask(functionName, sent)
    RestoreErrors result
    Answer = result
    Exit Function
unanswered:
    Answer = CVErr(xlErrNA)
End Function

' The server's answer, with dates counted as the calling workbook counts them.
Public Function Ask(ByVal procedure As String, arguments As Variant) As Variant
    If CountsFrom1904() Then
        Ask = Python.Ask("dated", Array(DAYS_TO_1904, procedure, arguments))
    Else
        Ask = Python.Ask(procedure, arguments)
    End If
End Function

' A button, or another macro, works on the active workbook.
Private Function CountsFrom1904() As Boolean
    If TypeName(Application.Caller) = "Range" Then
        CountsFrom1904 = Application.Caller.Worksheet.Parent.Date1904
    ElseIf Not ActiveWorkbook Is Nothing Then
        CountsFrom1904 = ActiveWorkbook.Date1904
    End If
End Function

' Recalculate the formula in `target`, and return each call that it makes as (name, arguments).
Public Function CallsOf(ByVal target As Range) As Collection
    Set watchedCalls = New Collection
    Set CallsOf = watchedCalls
    Set watched = target
    On Error Resume Next
    target.Calculate
    Set watched = Nothing
End Function

' Value2 keeps every digit of a currency, and gives a date as its serial number.
Public Function ValuesOf(ByVal area As Range) As Variant
    Dim used As Range, rowCount As Long, columnCount As Long
    If area.Areas.Count > 1 Then
        ' Value2 would pass over all but the first area.
        ValuesOf = CVErr(xlErrRef)
    ElseIf area.CountLarge <= LARGE_RANGE Then
        ValuesOf = area.Value2
    Else
        Set used = area.Worksheet.UsedRange
        rowCount = Kept(area.Rows.Count, used.Row + used.Rows.Count - area.Row)
        columnCount = Kept(area.Columns.Count, used.Column + used.Columns.Count - area.Column)
        ValuesOf = area.Resize(rowCount, columnCount).Value2
    End If
End Function

' At least two are kept, so that a column never shrinks to one value, which would serve every row.
Private Function Kept(ByVal given As Long, ByVal inUse As Long) As Long
    Kept = inUse
    If Kept < 2 Then Kept = 2
    If Kept > given Then Kept = given
End Function

' The arguments' values, without those that are left out at the end.
Private Function ValuesOfAll(arguments As Variant) As Variant
    Dim values() As Variant, last As Long, i As Long
    For last = UBound(arguments) To 0 Step -1
        If IsObject(arguments(last)) Then Exit For
        If Not IsMissing(arguments(last)) Then Exit For
    Next last
    If last < 0 Then
        ValuesOfAll = Array()
        Exit Function
    End If
    ReDim values(0 To last)
    For i = 0 To last
        If IsObject(arguments(i)) Then
            values(i) = ValuesOf(arguments(i))
        Else
            values(i) = arguments(i)
        End If
    Next i
    ValuesOfAll = values
End Function

' Turn Python's error codes into errors. xlwings sends one value, one row or a table.
Public Sub RestoreErrors(result As Variant)
    Dim r As Long, c As Long
    If Not IsArray(result) Then
        If VarType(result) = vbLong Then result = CVErr(result - ERROR_BASE)
    ElseIf IsTable(result) Then
        For c = LBound(result, 2) To UBound(result, 2)
            For r = LBound(result, 1) To UBound(result, 1)
                If VarType(result(r, c)) = vbLong Then result(r, c) = CVErr(result(r, c) - ERROR_BASE)
            Next r
        Next c
    Else
        For c = LBound(result) To UBound(result)
            If VarType(result(c)) = vbLong Then result(c) = CVErr(result(c) - ERROR_BASE)
        Next c
    End If
End Sub

Private Function IsTable(values As Variant) As Boolean
    On Error Resume Next
    IsTable = UBound(values, 2) >= LBound(values, 2)
End Function

' The wizard is a dialog that disables the New button. That is disabled while a workbook opens
' too, and Replace is a dialog too. In doubt the function runs, since a skipped one stays #N/A.
Private Function WizardIsOpen() As Boolean
    On Error GoTo leave
    If Application.CommandBars("Standard").Controls(1).Enabled Then Exit Function
    If GetActiveWindow() = 0 Then Exit Function
    WizardIsOpen = GetActiveWindow() = FindWindowA(DIALOG_CLASS, vbNullString)
leave:
End Function

' Cells that depend on the watched one may be recalculated too, and are passed over.
Private Sub NoteCall(ByVal functionName As String, sent As Variant)
    Dim caller As Range
    Set caller = Application.Caller
    If caller.Cells(1, 1).Address(External:=True) = watched.Cells(1, 1).Address(External:=True) Then
        watchedCalls.Add Array(functionName, sent)
    End If
End Sub
